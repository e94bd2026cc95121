// x += A u, and y += A^T v.

#define N 2000

void mvt(double A[N][N], double x[N], double y[N], double u[N], double v[N]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      x[i] += A[i][j] * u[j];
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      y[i] += A[j][i] * v[j];
}
