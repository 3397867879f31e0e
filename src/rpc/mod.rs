//! evrpc: calls over HTTP whose messages are tagged fields.

pub mod tag;
