//! The request that opens a session, and the proof that its answer carries (4.2).

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::http::wire::framing::Fields;
use crate::http::wire::text::trim;
use crate::http::wire::{Method, Version};

/// The one version of the protocol.
pub const VERSION: &[u8] = b"13";
const GUID: &[u8] = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const NONCE_SIZE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed,
    OtherVersion,
}

/// The value of `Sec-WebSocket-Accept` for a request. As in libevent, one that names no version means 13.
pub fn accept(method: Option<Method>, version: Version, fields: &impl Fields) -> Result<[u8; 28], Refusal> {
    let asks = method == Some(Method::Get)
        && version >= Version::HTTP_1_1
        && fields.lists(b"Upgrade", b"websocket")
        && fields.lists(b"Connection", b"upgrade");
    let (mut keys, mut proof, mut is_known) = (0usize, None, true);
    fields.each(b"Sec-WebSocket-Key", |key| (keys, proof) = (keys + 1, proof_of(trim(key))));
    fields.each(b"Sec-WebSocket-Version", |value| is_known &= trim(value) == VERSION);
    if asks && !is_known {
        return Err(Refusal::OtherVersion);
    }
    proof.filter(|_| asks && keys == 1).ok_or(Refusal::Malformed)
}

fn proof_of(key: &[u8]) -> Option<[u8; 28]> {
    STANDARD.decode_slice(key, &mut [0; NONCE_SIZE + 2]).ok().filter(|&size| size == NONCE_SIZE)?;
    let (mut hash, mut proof) = (sha1_smol::Sha1::new(), [0; 28]);
    hash.update(key);
    hash.update(GUID);
    STANDARD.encode_slice(hash.digest().bytes(), &mut proof).ok().map(|_| proof)
}
