//! `ev_embed`: an io watcher on another loop's epoll set, and two watchers that keep that set current.

use core::ffi::c_int;

use super::failure::require;
use super::layout::{Handle, Part, ev_embed};
use super::pending::MIN_PRIORITY;
use super::{Events, Io, Loop, Run, Watcher};
use crate::sys::{Errno, Fd, Result};

type Embed = Handle<ev_embed, Loop>;

fn io_of(embed: Embed) -> Io {
    embed.part(|embed| &embed.io, on_ready)
}

fn prepare_of(embed: Embed) -> Watcher {
    embed.part(|embed| &embed.prepare, on_prepare)
}

fn fork_of(embed: Embed) -> Watcher {
    embed.part(|embed| &embed.fork, on_fork)
}

// The inner loop's callbacks may free the watcher, so a sweep is the last thing that each of these does.

extern "C" fn on_ready(outer: &Loop, part: Part<ev_embed, Loop>, events: c_int) {
    let embed = part.whole();
    if Events(events).intersects(Events::ERROR) {
        outer.fail_embed(embed);
    } else if embed.base().has_callback() {
        outer.pending.feed(embed.base(), Events::EMBED);
    } else {
        outer.sweep_embedded(embed);
    }
}

extern "C" fn on_prepare(outer: &Loop, part: Part<ev_embed, Loop>, events: c_int) {
    let embed = part.whole();
    let inner = embed.other();
    let is_behind = inner.forked.get() || inner.descriptors.has_changes() || inner.pending_count() > 0;
    if is_behind && Events(events).intersects(Events::PREPARE) {
        // Comes back after the sweep, unless that stops the watcher.
        outer.pending.feed(prepare_of(embed), Events::NONE);
        drop(inner);
        return outer.sweep_embedded(embed);
    }
    if !inner.forked.get() {
        inner.flush_changes();
    }
    if inner.descriptors.take_replaced() {
        outer.stop_io(io_of(embed));
        if outer.watch_inner(embed).is_err() {
            outer.fail_embed(embed);
        }
    }
}

extern "C" fn on_fork(_: &Loop, part: Part<ev_embed, Loop>, _: c_int) {
    part.whole().other().note_fork();
}

impl Loop {
    pub fn start_embed(&self, embed: Embed) {
        if embed.is_active() {
            return;
        }
        require(
            embed.other().descriptors.backend_fd().is_some(),
            "the loop of an ev_embed does not use epoll",
        );
        let started = self.try_start(embed.base(), || {
            io_of(embed).reset(embed.base().priority.get());
            // The lowest priority, so that it sees what the program's prepare watchers did.
            let (prepare, fork) = (prepare_of(embed).reset(MIN_PRIORITY), fork_of(embed).reset(0));
            self.watch_inner(embed)
                .and_then(|()| self.try_start_in(&self.phases.prepare, prepare))
                .and_then(|()| self.try_start_in(&self.phases.fork, fork))
                .map(|()| embed.base().active.set(1))
                .inspect_err(|_| self.stop_parts(embed))
        });
        self.report(embed.base(), started);
    }

    fn watch_inner(&self, embed: Embed) -> Result<()> {
        let (inner, io) = (embed.other(), io_of(embed));
        // An inner loop has no set only while it fails to make a new one.
        io.fd.set(inner.descriptors.backend_fd().filter(|&fd| fd != Fd::NONE).ok_or(Errno::BADF)?.0);
        io.events.set((Events::READ | Events::FD_WAS_SET).0);
        self.try_start_io(io)
    }

    pub fn stop_embed(&self, embed: Embed) {
        self.stop(embed.base(), || {
            self.stop_parts(embed);
            embed.base().active.set(0);
            true
        });
    }

    fn stop_parts(&self, embed: Embed) {
        self.stop_io(io_of(embed));
        self.stop_prepare(prepare_of(embed));
        self.stop_fork(fork_of(embed));
    }

    fn fail_embed(&self, embed: Embed) {
        self.stop_embed(embed);
        self.feed_error(embed.base(), Events::NONE);
    }

    pub fn sweep_embedded(&self, embed: Embed) {
        embed.other().run(Run::NO_WAIT);
    }
}
