# For clusters without root:
#   conda env create -f environment.yml && conda activate commreplay && scripts/build
name: commreplay
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - c-compiler
  - cmake
  - ninja
  - ccache
  - pkg-config
  - mpich
  - libprotobuf
  - libboost-devel
  - fmt
  - simdjson
  - isa-l
  - libarchive
  - zstd
  - libsqlite
  - tomlplusplus
  - eigen
  - gtest
  - rapidcheck
  - zip
