find_package(rapidcheck REQUIRED)
commreplay_test(trace commreplay::trace rapidcheck SQLite::SQLite3)
