//! Addresses as text.

pub mod address;
