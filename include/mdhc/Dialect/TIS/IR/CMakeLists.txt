mdhc_tablegen(TISOps.td
  TISDialect.h.inc "-gen-dialect-decls -dialect=tis"
  TISDialect.cpp.inc "-gen-dialect-defs -dialect=tis"
  TISEnums.h.inc -gen-enum-decls
  TISEnums.cpp.inc -gen-enum-defs
  TISOps.h.inc -gen-op-decls
  TISOps.cpp.inc -gen-op-defs)
