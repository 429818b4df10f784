#define TILE 16

__global__ void matmul(float *c, const float *a, const float *b, int n)
{
    __shared__ float a_tile[TILE * TILE], b_tile[TILE * TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y * TILE + x] = a[row * n + start + x];
        b_tile[y * TILE + x] = b[(start + y) * n + column];
        __syncthreads();
        for (int j = 0; j < TILE; j++)
            sum += a_tile[y * TILE + j] * b_tile[j * TILE + x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}
