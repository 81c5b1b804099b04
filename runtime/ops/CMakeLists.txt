costd_library(costd_ops
  SOURCES emitter.cc op_context.cc registry.cc window.cc
          activations.cc arithmetic.cc assembly.cc attention.cc control_flow.cc convolution.cc
          einsum.cc
          generators.cc indexing.cc matrix.cc normalization.cc pooling.cc reductions.cc resize.cc
          sequences.cc views.cc
  PUBLIC costd_ir)
