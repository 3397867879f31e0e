//! `event2/event.h`: the loop and its events.

pub mod library;
