"""One machine per runtime. Every `Protocol` in this folder gets a row of the matrix."""
