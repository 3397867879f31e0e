//! The file calls that take 64-bit offsets, sizes and inode numbers. A 32-bit glibc has other names for them.

#[cfg(target_pointer_width = "64")]
pub use libc::{fstat, open, pread, sendfile, stat, statfs};
#[cfg(target_pointer_width = "32")]
pub use libc::{
    fstat64 as fstat, open64 as open, pread64 as pread, sendfile64 as sendfile, stat64 as stat,
    statfs64 as statfs,
};
