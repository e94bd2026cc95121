// A = Q R by the modified Gram-Schmidt process, which uses up A.
#include <math.h>

#define M 1200
#define N 1000

void gramschmidt(double A[M][N], double Q[M][N], double R[N][N]) {
  for (int k = 0; k < N; k++) {
    double squares = 0;
    for (int i = 0; i < M; i++)
      squares += A[i][k] * A[i][k];
    R[k][k] = sqrt(squares);
    for (int i = 0; i < M; i++)
      Q[i][k] = A[i][k] / R[k][k];
    for (int j = k + 1; j < N; j++) {
      R[k][j] = 0;
      for (int i = 0; i < M; i++)
        R[k][j] += Q[i][k] * A[i][j];
      for (int i = 0; i < M; i++)
        A[i][j] -= Q[i][k] * R[k][j];
    }
  }
}
