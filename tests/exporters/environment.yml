# PyTorch and model libraries, for export_models.py alone.
name: costd-exporters
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=*=cpu*
  - torchvision
  - transformers
  - onnx
  - onnxscript
