// Three layers in MAESTRO's format, each with another dataflow.
Constant Lanes 8;

Network tiny {
  Layer stem {
    Type: CONV
    Stride { X: 2, Y: 2 }
    Dimensions { K: 16, C: 3, R: 3, S: 3, Y: 33, X: 33 }
    Dataflow {
      SpatialMap(1,1) Y';
      TemporalMap(1,1) C;
      TemporalMap(4,4) K;
      TemporalMap(1,1) X';
      Cluster(Sz(R), P);
      SpatialMap(1,1) Y;
      SpatialMap(1,1) R;
    }
  }
  Layer depthwise {
    Type: DSCONV
    Dimensions { K: 1, C: 16, R: 3, S: 3, Y: 16, X: 16 }
    Dataflow {
      TemporalMap(1,1) C;
      SpatialMap(Sz(R),1) Y;
      TemporalMap(10,8) X;
      Cluster(Lanes, P);
      SpatialMap(Sz(S),1) X;
    }
  }
  Layer classifier {
    Type: GEMM
    Dimensions { M: 4, N: 10, K: 3136 }
    Dataflow {
      SpatialMap(1,1) N;
      TemporalMap(Lanes,Lanes) K;
      TemporalMap(1,1) M;
      Cluster(Lanes, P);
      SpatialMap(1,1) K;
    }
  }
}
