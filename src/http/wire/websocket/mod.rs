//! WebSocket as RFC 6455 defines it, on the server's side and without extensions.

mod decoder;
pub mod handshake;

pub use decoder::{Decoder, Received};

/// The most that a control frame may carry.
const LONGEST_CONTROL: u64 = 125;
const FINAL: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Continuation = 0,
    Text = 1,
    Binary = 2,
    Close = 8,
    Ping = 9,
    Pong = 10,
}

impl Opcode {
    /// Also `None` if one of the reserved bits is set.
    fn of(first_byte: u8) -> Option<Self> {
        Some(match first_byte & !FINAL {
            0 => Self::Continuation,
            1 => Self::Text,
            2 => Self::Binary,
            8 => Self::Close,
            9 => Self::Ping,
            10 => Self::Pong,
            _ => return None,
        })
    }

    fn is_control(self) -> bool {
        self as u8 >= Self::Close as u8
    }
}

/// The status code of a close frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CloseCode(pub u16);

impl CloseCode {
    /// The frame has no code.
    pub const NONE: Self = Self(0);
    pub const GOING_AWAY: Self = Self(1001);
    pub const PROTOCOL_ERROR: Self = Self(1002);
    pub const NOT_UTF8: Self = Self(1007);
    pub const TOO_BIG: Self = Self(1009);
    pub const INTERNAL_ERROR: Self = Self(1011);

    /// Whether a frame may carry it, by 7.4 and IANA's registry.
    pub fn may_be_sent(self) -> bool {
        matches!(self.0, 1000..=1003 | 1007..=1014 | 3000..=4999)
    }
}

/// What stands before the payload in a server's frame, which is whole and unmasked.
pub struct FrameHead {
    bytes: [u8; 10],
    size: usize,
}

impl FrameHead {
    #[inline]
    pub fn new(opcode: Opcode, length: usize) -> Self {
        let mut bytes = [FINAL | opcode as u8, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        let (short, size) = match length {
            0..126 => (length as u8, 2),
            126..0x1_0000 => {
                bytes[2..4].copy_from_slice(&(length as u16).to_be_bytes());
                (126, 4)
            }
            _ => {
                bytes[2..].copy_from_slice(&(length as u64).to_be_bytes());
                (127, 10)
            }
        };
        bytes[1] = short;
        Self { bytes, size }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.size]
    }
}
