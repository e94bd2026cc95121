add_executable(mdhc-score-rate ScoreRate.cpp)
target_link_libraries(mdhc-score-rate PRIVATE MDHCCommands)

add_executable(mdhc-analysis-rate EXCLUDE_FROM_ALL AnalysisRate.cpp)
target_link_libraries(mdhc-analysis-rate PRIVATE MDHCCommands)
