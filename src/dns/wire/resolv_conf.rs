//! resolv.conf(5), and the values of resolver options.

use core::time::Duration;

use super::words::{Words, lines};

/// A line that concerns the resolver.
pub enum Directive<'a> {
    /// The text of a server's address.
    Nameserver(&'a [u8]),
    /// A `search` or `domain` line: the domains that replace the search list, in the order to try them.
    Search(core::iter::Take<Values<'a>>),
    /// Words of the form `name` or `name:value`; see [`split_option`].
    Options(Values<'a>),
}

/// The values on a line. glibc and libevent know no comment after a keyword, so hosts have come to depend on
/// what seems to be commented out. Such a word counts if it has the form of a value; prose does not.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    words: Words<'a>,
    comment: Words<'a>,
    /// What a value has inside it.
    separator: u8,
}

impl<'a> Iterator for Values<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let is_value = |word: &&[u8]| matches!(word, [first, inside @ .., _] if first.is_ascii_alphanumeric() && inside.contains(&self.separator));
        self.words.next().or_else(|| self.comment.find(is_value))
    }
}

/// The directives of a file. Like glibc, this passes over unknown keywords and those with no value.
pub fn directives(text: &[u8]) -> impl Iterator<Item = Directive<'_>> {
    lines(text, b"#;").filter_map(|(mut words, comment)| {
        let keyword = words.next()?;
        let values = |separator| Values { words, comment, separator };
        let first = { words }.next()?;
        let is = |name: &[u8]| keyword.eq_ignore_ascii_case(name);
        if is(b"nameserver") {
            Some(Directive::Nameserver(first))
        } else if is(b"domain") {
            Some(Directive::Search(values(b'.').take(1)))
        } else if is(b"search") {
            Some(Directive::Search(values(b'.').take(usize::MAX)))
        } else {
            is(b"options").then_some(Directive::Options(values(b':')))
        }
    })
}

/// Parts `name:value` at its first colon.
pub fn split_option(word: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = word.splitn(2, |&byte| byte == b':');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// A whole number, brought into the range of a C int. As in libevent, no text is 0 and -1 is an error.
pub fn integer(text: &[u8]) -> Option<i32> {
    use core::num::IntErrorKind::{Empty, NegOverflow, PosOverflow};
    match str::from_utf8(text.trim_ascii_start()).ok()?.parse::<i32>() {
        Ok(value) => (value != -1).then_some(value),
        Err(error) => match error.kind() {
            Empty => Some(0),
            PosOverflow => Some(i32::MAX),
            NegOverflow => Some(i32::MIN),
            _ => None,
        },
    }
}

/// A number of seconds that may have a fraction, and is at least a millisecond.
pub fn seconds(text: &[u8]) -> Option<Duration> {
    let value: f64 = str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok()?;
    (value >= 0.001).then(|| Duration::from_micros((value.min(f64::from(i32::MAX)) * 1e6) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let forms: [&[u8]; 5] = [
            b"nameserver ::1\nsearch a b\noptions ndots:3\n",
            b"nameserver ::1\r\n\r\nsearch a b\r\noptions ndots:3",
            b"\xef\xbb\xbfNameServer\t::1\t\r  SEARCH\ta \t b \rOptions ndots:3\r",
            b"; x\nnameserver ::1#x\n#search c\nsearch a b ; c\nsearch\noptions ndots:3 # d\n",
            b"sortlist 10.0.0.0\nnameserver ::1 ::2\nnameservers ::3\nsearch a b\0c\noptions ndots:3\n",
        ];
        for text in forms {
            let mut found = directives(text);
            assert!(matches!(found.next(), Some(Directive::Nameserver(b"::1"))));
            let Some(Directive::Search(domains)) = found.next() else { panic!("no search line") };
            assert!(domains.eq([b"a", b"b"]));
            let Some(Directive::Options(options)) = found.next() else { panic!("no options line") };
            assert!(options.map(split_option).eq([(&b"ndots"[..], &b"3"[..])]));
            assert!(found.next().is_none());
        }
    }

    #[test]
    fn numbers_out_of_range_are_clipped_or_refused() {
        assert_eq!(integer(b"99999999999"), Some(i32::MAX));
        assert_eq!(integer(b"3.14"), None);
        assert_eq!(seconds(b"0.25"), Some(Duration::from_millis(250)));
        assert_eq!(seconds(b"inf"), Some(Duration::from_secs(0x7fff_ffff)));
        for text in [&b"nan"[..], b"-1", b"0.0009", b"", b"\xff"] {
            assert_eq!(seconds(text), None);
        }
    }
}
