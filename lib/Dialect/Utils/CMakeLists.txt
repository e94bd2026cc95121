mdhc_add_library(MDHCDialectUtils CSpelling.cpp IntegerPowers.cpp Legalize.cpp)
