# conda env create -f environment.yml && conda activate relaychart && ./run relaychart demo
name: relaychart
channels:
  - conda-forge
dependencies:
  - python=3.10
  - gnuradio=3.10.12
  - numpy>=2
  - qwt=6.3.0=h7c222af_0 # GNU Radio's Qt sinks abort with the other builds
  - pyqtgraph
  - scipy
  - pytorch-cpu
  - cmake
  - make
  - cxx-compiler
  - pip
