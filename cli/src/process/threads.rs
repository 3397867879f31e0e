//! A process's threads: their names, their ids outside its namespace, and what the scheduler says of them.

use std::collections::HashMap;

use super::{ids, read_text, stat_fields, status_numbers};
use crate::clock::{self, SECOND};
use crate::printable::Printable;

#[derive(Clone, PartialEq, Eq)]
pub struct Task {
    pub pid: u32,
    /// As we see it.
    pub tid: u32,
    /// Safe to print.
    pub name: String,
}

pub(super) fn name(pid: u32, tid: u32) -> Option<String> {
    let text = read_text(format!("/proc/{pid}/task/{tid}/comm")).ok()?;
    Some(Printable::new(text.strip_suffix('\n').unwrap_or(&text)).to_string())
}

impl Task {
    fn read(&self, file: &str) -> Option<String> {
        read_text(format!("/proc/{}/task/{}/{file}", self.pid, self.tid)).ok()
    }

    /// Nanoseconds on a CPU since it started.
    pub fn cpu_time(&self) -> Option<u64> {
        self.read("schedstat")?.split_whitespace().next()?.parse().ok()
    }

    /// Whether it neither runs nor waits for a CPU.
    pub fn is_blocked(&self) -> bool {
        self.read("stat").is_some_and(|stat| stat_fields(&stat).next() != Some("R"))
    }

    /// Its stack pointer and program counter, while it sleeps in the kernel.
    pub fn sleeping_at(&self) -> Option<(u64, u64)> {
        let text = self.read("syscall")?;
        let mut numbers = text.split_whitespace().rev().map(|word| word.strip_prefix("0x"));
        let mut next = || u64::from_str_radix(numbers.next()??, 16).ok();
        let (pc, sp) = (next()?, next()?);
        Some((sp, pc)).filter(|_| pc != 0)
    }
}

impl std::fmt::Display for Task {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "thread {} ({})", self.tid, self.name)
    }
}

/// Finds threads by the ids that the process knows them by. An answer is kept for a second.
pub struct Threads {
    pid: u32,
    is_in_namespace: bool,
    known: HashMap<u32, Option<Task>>,
    /// From the ids inside its namespace to ours.
    outer: HashMap<u32, u32>,
    until: u64,
}

fn namespace_ids(pid: u32, tid: u32) -> Vec<u32> {
    status_numbers(&read_text(format!("/proc/{pid}/task/{tid}/status")).unwrap_or_default(), "NSpid")
}

impl Threads {
    pub fn of(pid: u32) -> Self {
        let is_in_namespace = namespace_ids(pid, pid).len() > 1;
        Self { pid, is_in_namespace, known: HashMap::new(), outer: HashMap::new(), until: 0 }
    }

    /// `None` if it has ended.
    pub fn find(&mut self, inner: u32) -> Option<Task> {
        if clock::now() >= self.until {
            self.until = clock::now() + SECOND;
            self.known.clear();
        }
        if let Some(known) = self.known.get(&inner) {
            return known.clone();
        }
        let pid = self.pid;
        let task = self.outer_id(inner).and_then(|tid| Some(Task { pid, tid, name: name(pid, tid)? }));
        self.known.entry(inner).or_insert(task).clone()
    }

    fn outer_id(&mut self, inner: u32) -> Option<u32> {
        if !self.is_in_namespace {
            return Some(inner);
        }
        if !self.outer.contains_key(&inner) {
            let before: HashMap<_, _> = self.outer.drain().map(|(inner, outer)| (outer, inner)).collect();
            let inner_id = |tid| before.get(&tid).copied().or_else(|| namespace_ids(self.pid, tid).pop());
            let tasks = ids(&format!("/proc/{}/task", self.pid)).into_iter();
            self.outer = tasks.filter_map(|tid| Some((inner_id(tid)?, tid))).collect();
        }
        self.outer.get(&inner).copied()
    }
}
