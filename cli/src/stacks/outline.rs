//! A stack as a user wants to read it: the inside of eventide shows only as the kind of work that it does.

use super::{Frame, Stack};
use crate::probe::layout::Work;
use crate::symbols::{Name, Spot, work_title};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Program,
    Eventide,
    /// libc, OpenSSL and the like.
    System,
}

/// By the Rust module that a function is in. The first that fits counts.
const ROOMS: [(&str, Work); 5] = [
    ("eventide::stream::tls", Work::Tls),
    ("eventide::stream::layout::openssl", Work::Tls),
    ("eventide::stream::socket", Work::Io),
    ("eventide::http", Work::Http),
    ("eventide::dns", Work::Dns),
];

pub fn is_system(spot: &Spot) -> bool {
    let names = ["libc.", "libc-", "libpthread", "ld-", "libssl.", "libcrypto.", "[vdso]"];
    spot.binary.as_ref().is_some_and(|binary| names.iter().any(|name| binary.file_name.starts_with(name)))
}

fn frame_names(frame: &Frame, is_in_library: bool) -> Vec<(Name, Owner)> {
    if frame.is_signal {
        return vec![(Name::plain("[signal]"), Owner::System)];
    }
    let mut names = frame.spot.names();
    let function = names.last().map_or("", |name| &name.function);
    // In a static link only its name says that a function is ours.
    if !is_in_library && !function.contains("eventide::") {
        return match is_system(&frame.spot) {
            true => names.pop().map(|name| (name, Owner::System)).into_iter().collect(),
            false => names.into_iter().map(|name| (name, Owner::Program)).collect(),
        };
    }
    let is_api = function.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric());
    let name = match ROOMS.iter().find(|(room, _)| function.contains(room)) {
        Some((_, work)) => Some(Name::plain(work_title(*work))),
        None if is_api => names.pop().map(|name| Name { place: "eventide".into(), ..name }),
        None => None,
    };
    name.map(|name| (name, Owner::Eventide)).into_iter().collect()
}

/// From the innermost function outwards.
pub fn outline(stack: &Stack, is_in_library: impl Fn(&Frame) -> bool) -> Vec<(Name, Owner)> {
    let mut names: Vec<_> =
        stack.frames.iter().flat_map(|frame| frame_names(frame, is_in_library(frame))).collect();
    names.dedup_by(|one, other| one.1 == Owner::Eventide && one == other);
    names.extend((!stack.is_whole).then(|| (Name::plain("[the rest could not be unwound]"), Owner::System)));
    names
}
