// Explicit steps of the heat equation in a cube, from A to B and back.

#define N 120
#define STEPS 100

static void step(double to[N][N][N], double from[N][N][N]) {
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++)
      for (int k = 1; k < N - 1; k++)
        to[i][j][k] =
            from[i][j][k] +
            0.125 * (from[i - 1][j][k] + from[i + 1][j][k] + from[i][j - 1][k] +
                     from[i][j + 1][k] + from[i][j][k - 1] + from[i][j][k + 1] -
                     6 * from[i][j][k]);
}

void heat_3d(double A[N][N][N], double B[N][N][N]) {
  for (int t = 0; t < STEPS; t++) {
    step(B, A);
    step(A, B);
  }
}
