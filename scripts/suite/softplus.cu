// y = log(1 + exp(x)), written so that it does not overflow.
extern "C" __global__ void softplus(float *y, const float *x, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = fmaxf(x[i], 0.0f) + logf(1.0f + expf(-fabsf(x[i])));
}
