//! The layout that resolv.conf and hosts share: lines of words, with comments.

/// The words of a line that are yet to be read.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        Self(text)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.0.trim_ascii_start();
        let word;
        (word, self.0) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        (!word.is_empty()).then_some(word)
    }
}

/// The lines of `text`, each up to its first NUL: the words before a comment mark, and those from it on.
/// A byte order mark is skipped.
pub fn lines<'a>(text: &'a [u8], comment_marks: &'a [u8]) -> impl Iterator<Item = (Words<'a>, Words<'a>)> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    text.split(|byte| matches!(byte, b'\n' | b'\r')).map(|line| {
        let line = line.split(|&byte| byte == 0).next().unwrap_or_default();
        let end = line.iter().position(|byte| comment_marks.contains(byte));
        let (words, comment) = line.split_at(end.unwrap_or(line.len()));
        (Words(words), Words(comment))
    })
}
