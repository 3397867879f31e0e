//! Connecting a stream to a name.

use core::ffi::{CStr, c_int};

use super::resolver::{Receiver, Resolver};
use crate::mem::Shared;
use crate::stream::Bev;
use crate::sys::Result;
use crate::util::layout::Hints;
use crate::util::lookup;

/// Connects `bev` to an address of `host`. Without a `resolver` it asks the system's, which blocks.
pub fn connect(
    bev: &Bev,
    resolver: Option<&Shared<Resolver>>,
    family: c_int,
    host: Option<&CStr>,
    port: u16,
) -> Result<()> {
    let hints = Hints { family, socket_type: libc::SOCK_STREAM, protocol: libc::IPPROTO_TCP, flags: 0 };
    connect_with_hints(bev, resolver, hints, host, port)
}

pub fn connect_with_hints(
    bev: &Bev,
    resolver: Option<&Shared<Resolver>>,
    hints: Hints,
    host: Option<&CStr>,
    port: u16,
) -> Result<()> {
    bev.connect_host(hints.family, port, |waiting| {
        let (receiver, any_port) = (Receiver::Stream(waiting.clone()), Some(c"0"));
        let Some(resolver) = resolver else { return receiver.give(lookup::resolve(host, any_port, &hints)) };
        if let Some(pending) = resolver.look_up_addresses(host, any_port, hints, receiver) {
            waiting.on_cancel(&pending, |pending| pending.cancel());
        }
    })
}
