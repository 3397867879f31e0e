//! Stands in for `src/probe` in a copy of the library, so that the `looking/` rows can show what the real one
//! costs while nobody looks.

pub struct Timing;
pub struct SlowIteration;
#[derive(Default)]
pub struct Monitor;

pub enum Work {
    Io,
    Tls,
    Http,
    Dns,
}

pub fn is_on() -> bool {
    false
}

pub fn exempt(_: usize) {}

pub fn timer_expired(_: usize, _: i64) {}

impl Timing {
    pub fn begin(_: usize, _: usize) -> Option<Self> {
        None
    }

    pub fn end(&self) {}
}

impl Work {
    pub fn begin(self) {}
}

impl SlowIteration {
    pub fn log(&self) {}
}

impl Monitor {
    pub fn mark_as_libev(&self) {}
    pub fn enter(&self) {}
    pub fn sleep(&self) {}
    pub fn wake(&self, _: i64) {}
    pub fn close(&self) {}
    pub fn count_streams(&self, _: i64, _: i64) {}

    pub fn end_iteration(&self, _: usize, _: usize) -> Option<SlowIteration> {
        None
    }

    pub fn leave(&self) -> Option<SlowIteration> {
        None
    }
}
