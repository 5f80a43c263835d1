"""The files that recognizers write. `ulimi.lattice.formats.file` reads any of them."""
