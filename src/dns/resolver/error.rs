//! How a query can fail.

use core::ffi::{CStr, c_int};

use crate::dns::wire::ResponseCode;
use crate::mem::NoMemory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The server's verdict, and how long it may be cached. `NO_ERROR` means that there were no records.
    Reply(ResponseCode, u32),
    Truncated,
    /// The reply had no answer that could be read.
    Damaged,
    Timeout,
    Shutdown,
    Cancelled,
    NoMemory,
}

impl Error {
    /// Its `DNS_ERR_*` value.
    pub fn code(self) -> c_int {
        match self {
            Self::Reply(ResponseCode::NO_ERROR, _) => 70,
            Self::Reply(ResponseCode(code @ 1..=5), _) => code.into(),
            Self::Truncated => 65,
            Self::Reply(..) | Self::Damaged | Self::NoMemory => 66,
            Self::Timeout => 67,
            Self::Shutdown => 68,
            Self::Cancelled => 69,
        }
    }

    pub fn ttl(self) -> u32 {
        if let Self::Reply(_, ttl) = self { ttl } else { 0 }
    }

    /// The text for a `DNS_ERR_*` value. People match on these in logs, so they are the reference's.
    pub fn describe(code: c_int) -> &'static CStr {
        match code {
            0 => c"no error",
            1 => c"misformatted query",
            2 => c"server failed",
            3 => c"name does not exist",
            4 => c"query not implemented",
            5 => c"refused",
            65 => c"reply truncated or ill-formed",
            66 => c"unknown",
            67 => c"request timed out",
            68 => c"dns subsystem shut down",
            69 => c"dns request canceled",
            70 => c"no records in the reply",
            _ => c"[Unknown error code]",
        }
    }
}

impl From<NoMemory> for Error {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}
