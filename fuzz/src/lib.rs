//! What several fuzz targets share.

mod http;

pub use http::check_splits;

/// A text file as another editor would save it: with CRLF endings, and tabs for spaces.
pub fn retyped(text: &[u8]) -> Vec<u8> {
    let respell = |byte| match byte {
        &b'\n' => b"\r\n",
        &b' ' => b"\t".as_slice(),
        other => std::slice::from_ref(other),
    };
    text.iter().flat_map(respell).copied().collect()
}
