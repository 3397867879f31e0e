//! Addresses and dates as text.

pub mod address;
pub mod date;
