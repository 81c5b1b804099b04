#pragma once

#include "kernels/cuda/plan/plan.h"

// From a node to the calls that compute it. None of this needs a GPU or the CUDA toolkit.
namespace costd::cuda {

// Empty where there is no kernel.
Plans PlansFor(const Op& op);

Plans PlanElementwise(const Op& op);
Plans PlanActivationGrad(const Op& op);
Plans PlanRotation(const Op& op);
Plans PlanDropout(const Op& op);
Plans PlanRandom(const Op& op);
Plans PlanOptimizer(const Op& op);

Plans PlanReorder(const Op& op);
Plans PlanBitCast(const Op& op);
Plans PlanConcat(const Op& op);
Plans PlanPad(const Op& op);
Plans PlanResize(const Op& op);

Plans PlanGather(const Op& op);
Plans PlanElementIndexing(const Op& op);
Plans PlanTupleIndexing(const Op& op);

Plans PlanReduction(const Op& op);
Plans PlanScan(const Op& op);

Plans PlanSoftmax(const Op& op);
Plans PlanRowNorm(const Op& op);
Plans PlanLayerNormGrad(const Op& op);

Plans PlanBatchNorm(const Op& op);
Plans PlanTrainingBatchNorm(const Op& op);
Plans PlanBatchNormGrad(const Op& op);
Plans PlanGroupNorm(const Op& op);

Plans PlanMatMul(const Op& op);
Plans PlanAttention(const Op& op);
Plans PlanConvolution(const Op& op);
Plans PlanPool(const Op& op);

}  // namespace costd::cuda
