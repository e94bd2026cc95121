// Multiplies each fibre of A by C, in place, with one row to spare.

#define R 150
#define Q 140
#define P 160

void doitgen(double A[R][Q][P], double C[P][P], double row[P]) {
  for (int r = 0; r < R; r++)
    for (int q = 0; q < Q; q++) {
      for (int p = 0; p < P; p++) {
        row[p] = 0;
        for (int s = 0; s < P; s++)
          row[p] += A[r][q][s] * C[s][p];
      }
      for (int p = 0; p < P; p++)
        A[r][q][p] = row[p];
    }
}
