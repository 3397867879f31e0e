//! Wire and file formats: bytes in, values out, with no I/O and no `unsafe`.

pub mod address;
pub mod date;
pub mod tag;
