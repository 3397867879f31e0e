//! Whether the library will accept a program's TLS library. It decides from a live `SSL`, and this from files.

use super::elf::{self, Module};

macro_rules! table {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];
    };
}
include!("../../../src/stream/layout/openssl/functions.rs");

/// What our libevent_openssl opens in a process that has none, in the order that it tries them.
pub const SONAMES: [&str; 3] = ["libssl.so.3", "libssl.so.4", "libssl.so.1.1"];

pub fn is_libssl(module: &Module) -> bool {
    module.exports.contains("SSL_new")
}

fn has_text(module: &Module, texts: &[&str]) -> bool {
    elf::map(&module.path)
        .is_ok_and(|bytes| texts.iter().any(|text| elf::has_constant(&bytes, text.as_bytes())))
}

/// Its error messages name this source file, which stripping leaves in place.
fn holds_libssl(module: &Module) -> bool {
    is_libssl(module) || !module.imports.contains("SSL_new") && has_text(module, &["ssl_lib.c"])
}

fn is_served(libssl: &Module, modules: &[Module]) -> bool {
    let exporter = |name: &str| modules.iter().find(|module| module.exports.contains(name));
    let has = |name: &&str| {
        if name.starts_with("SSL_") { libssl.exports.contains(*name) } else { exporter(name).is_some() }
    };
    FUNCTIONS.iter().all(has)
        && exporter("OpenSSL_version_num")
            .is_some_and(|libcrypto| has_text(libcrypto, &["OpenSSL 1.1.1", "OpenSSL 3.", "OpenSSL 4."]))
}

/// The module whose `SSL` objects would be refused, if any module makes TLS bufferevents.
pub fn refused(modules: &[Module]) -> Option<&Module> {
    let makers = ["bufferevent_openssl_socket_new", "bufferevent_openssl_filter_new"];
    let callers = modules.iter().filter(|module| makers.iter().any(|name| module.imports.contains(*name)));
    let mut used = callers.filter_map(|caller| {
        if caller.imports.contains("SSL_new") {
            modules.iter().find(|module| is_libssl(module))
        } else {
            [caller].into_iter().chain(modules).find(|module| holds_libssl(module))
        }
    });
    used.find(|libssl| !is_served(libssl, modules))
}
