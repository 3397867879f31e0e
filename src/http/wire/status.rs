//! Status codes, their reason phrases, and the pages that report errors.

use super::text::escape_html;
use super::write::push_code;
use crate::mem::{NoMemory, Vec};

pub const CONTINUE: i32 = 100;
pub const SWITCHING_PROTOCOLS: i32 = 101;
pub const BAD_REQUEST: i32 = 400;
pub const NOT_FOUND: i32 = 404;
pub const TOO_LARGE: i32 = 413;
pub const EXPECTATION_FAILED: i32 = 417;
pub const UPGRADE_REQUIRED: i32 = 426;
pub const INTERNAL_ERROR: i32 = 500;
pub const NOT_IMPLEMENTED: i32 = 501;
pub const UNAVAILABLE: i32 = 503;

/// The phrase that libevent sends for `code`: RFC 2616's, or else the name of its class.
pub fn reason(code: i32) -> &'static [u8] {
    match code {
        100 => b"Continue",
        101 => b"Switching Protocols",
        102..200 => b"Informational",
        200 => b"OK",
        201 => b"Created",
        202 => b"Accepted",
        203 => b"Non-Authoritative Information",
        204 => b"No Content",
        205 => b"Reset Content",
        206 => b"Partial Content",
        207..300 => b"Success",
        300 => b"Multiple Choices",
        301 => b"Moved Permanently",
        302 => b"Found",
        303 => b"See Other",
        304 => b"Not Modified",
        305 => b"Use Proxy",
        307 => b"Temporary Redirect",
        306 | 308..400 => b"Redirection",
        400 => b"Bad Request",
        401 => b"Unauthorized",
        402 => b"Payment Required",
        403 => b"Forbidden",
        404 => b"Not Found",
        405 => b"Method Not Allowed",
        406 => b"Not Acceptable",
        407 => b"Proxy Authentication Required",
        408 => b"Request Time-out",
        409 => b"Conflict",
        410 => b"Gone",
        411 => b"Length Required",
        412 => b"Precondition Failed",
        413 => b"Request Entity Too Large",
        414 => b"Request-URI Too Large",
        415 => b"Unsupported Media Type",
        416 => b"Requested range not satisfiable",
        417 => b"Expectation Failed",
        418..500 => b"Client Error",
        500 => b"Internal Server Error",
        501 => b"Not Implemented",
        502 => b"Bad Gateway",
        503 => b"Service Unavailable",
        504 => b"Gateway Time-out",
        505 => b"HTTP Version not supported",
        506..600 => b"Server Error",
        _ => b"Unknown Status Class",
    }
}

/// The page for an error with `code` and `reason`.
pub fn error_page(code: i32, reason: &[u8]) -> Result<Vec<u8>, NoMemory> {
    let mut page = Vec::from_slice(b"<HTML><HEAD>\n<TITLE>")?;
    push_code(&mut page, code)?;
    page.push(b' ')?;
    escape_html(reason, &mut page)?;
    page.extend_from_slice(b"</TITLE>\n</HEAD><BODY>\n<H1>")?;
    escape_html(reason, &mut page)?;
    page.extend_from_slice(b"</H1>\n</BODY></HTML>\n")?;
    Ok(page)
}

/// The page for a `target` that nothing serves.
pub fn not_found_page(target: &[u8]) -> Result<Vec<u8>, NoMemory> {
    let mut page =
        Vec::from_slice(b"<html><head><title>404 Not Found</title></head><body><h1>Not Found</h1>")?;
    page.extend_from_slice(b"<p>Nothing is served at ")?;
    escape_html(target, &mut page)?;
    page.extend_from_slice(b".</p></body></html>\n")?;
    Ok(page)
}
