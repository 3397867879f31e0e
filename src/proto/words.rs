//! The layout that resolv.conf and hosts share: lines of words, with comments.

/// The words of a line that are yet to be read.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.0.trim_ascii_start();
        let word;
        (word, self.0) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        (!word.is_empty()).then_some(word)
    }
}

/// The lines of `text`, each up to its first NUL or comment mark. A byte order mark is skipped.
pub fn lines<'a>(text: &'a [u8], comment_marks: &'a [u8]) -> impl Iterator<Item = Words<'a>> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    text.split(|byte| matches!(byte, b'\n' | b'\r')).map(|line| {
        let end = line.iter().position(|byte| *byte == 0 || comment_marks.contains(byte));
        Words(&line[..end.unwrap_or(line.len())])
    })
}
