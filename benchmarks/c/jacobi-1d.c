// Means of three neighbours, from A to B and back.

#define N 2000
#define STEPS 500

void jacobi_1d(double A[N], double B[N]) {
  for (int t = 0; t < STEPS; t++) {
    for (int i = 1; i < N - 1; i++)
      B[i] = (A[i - 1] + A[i] + A[i + 1]) * (1.0 / 3);
    for (int i = 1; i < N - 1; i++)
      A[i] = (B[i - 1] + B[i] + B[i + 1]) * (1.0 / 3);
  }
}
