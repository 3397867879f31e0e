//! Host names as requests give them, and the patterns of virtual hosts.

/// The value of a `Host` field without its port.
pub fn without_port(value: &[u8]) -> &[u8] {
    match value.iter().rposition(|byte| !byte.is_ascii_digit()) {
        Some(colon @ 1..) if value[colon] == b':' => &value[..colon],
        _ => value,
    }
}

/// Whether `name` matches `pattern`, ignoring case. `*` stands for any text, but as in libevent a pattern
/// that ends in one matches nothing.
///
/// Only the last `*` is ever retried, so the time is bounded by the product of the two lengths.
pub fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let mut retry: Option<(&[u8], &[u8])> = None;
    let mut rest = (pattern, name);
    loop {
        rest = match (rest, retry) {
            (([], []), _) => return true,
            (([b'*'], _), _) => return false,
            (([b'*', pattern @ ..], name), _) => {
                retry = Some((pattern, name));
                (pattern, name)
            }
            (([wanted, pattern @ ..], [byte, name @ ..]), _) if wanted.eq_ignore_ascii_case(byte) => {
                (pattern, name)
            }
            (_, Some((pattern, [_, name @ ..]))) => {
                retry = Some((pattern, name));
                (pattern, name)
            }
            _ => return false,
        };
    }
}
