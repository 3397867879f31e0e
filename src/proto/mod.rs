//! Wire and file formats: bytes in, values out, with no I/O and no `unsafe`.
