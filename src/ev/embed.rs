//! `ev_embed`: an io watcher on another loop's epoll set, and two watchers that keep that set current.

use super::failure::require;
use super::layout::{Composite, Handle, LastStep, ev_embed};
use super::pending::MIN_PRIORITY;
use super::{Events, Io, Loop, Watcher};
use crate::sys::{Errno, Fd, Result};

type Embed<'t> = Handle<'t, ev_embed>;

fn io_of<'t>(embed: Embed<'t>) -> Io<'t> {
    embed.part(|embed| &embed.io)
}

fn prepare_of<'t>(embed: Embed<'t>) -> Watcher<'t> {
    embed.part(|embed| &embed.prepare)
}

fn fork_of<'t>(embed: Embed<'t>) -> Watcher<'t> {
    embed.part(|embed| &embed.fork)
}

impl Composite for ev_embed {
    fn on_part<'t>(
        outer: &'t Loop<'t>,
        embed: Embed<'t>,
        part: Watcher<'t>,
        events: Events,
    ) -> Option<LastStep<'t>> {
        if part == prepare_of(embed) {
            return on_prepare(outer, embed, events);
        } else if part == fork_of(embed) {
            embed.other().note_fork();
        } else if events.intersects(Events::ERROR) {
            outer.fail_embed(embed);
        } else if embed.base().has_callback() {
            outer.pending.feed(embed.base(), Events::EMBED);
        } else {
            return Some(LastStep::Sweep(embed));
        }
        None
    }
}

fn on_prepare<'t>(outer: &Loop<'t>, embed: Embed<'t>, events: Events) -> Option<LastStep<'t>> {
    let inner = embed.other();
    let is_behind = inner.forked.get() || inner.descriptors.has_changes() || inner.pending_count() > 0;
    if is_behind && events.intersects(Events::PREPARE) {
        // Comes back after the sweep, unless that stops the watcher.
        outer.pending.feed(prepare_of(embed), Events::NONE);
        return Some(LastStep::Sweep(embed));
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
    None
}

impl<'t> Loop<'t> {
    pub fn start_embed(&self, embed: Embed<'t>) {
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

    fn watch_inner(&self, embed: Embed<'t>) -> Result<()> {
        let (inner, io) = (embed.other(), io_of(embed));
        // An inner loop has no set only while it fails to make a new one.
        io.fd.set(inner.descriptors.backend_fd().filter(|&fd| fd != Fd::NONE).ok_or(Errno::BADF)?.0);
        io.events.set((Events::READ | Events::FD_WAS_SET).0);
        self.try_start_io(io)
    }

    pub fn stop_embed(&self, embed: Embed<'t>) {
        self.stop(embed.base(), || {
            self.stop_parts(embed);
            embed.base().active.set(0);
            true
        });
    }

    fn stop_parts(&self, embed: Embed<'t>) {
        self.stop_io(io_of(embed));
        self.stop_prepare(prepare_of(embed));
        self.stop_fork(fork_of(embed));
    }

    fn fail_embed(&self, embed: Embed<'t>) {
        self.stop_embed(embed);
        self.feed_error(embed.base(), Events::NONE);
    }
}
