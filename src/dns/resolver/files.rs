//! Setting a resolver up from resolv.conf and hosts.

use core::ffi::CStr;
use core::net::{Ipv4Addr, SocketAddr};

use super::search::Domains;
use super::{AddError, PORT, Resolver};
use crate::dns::layout::log;
use crate::dns::wire::resolv_conf::{Directive, directives, split_option};
use crate::dns::wire::words::Words;
use crate::dns::wire::{CLASS_INTERNET, Name, Question, Type, Writer};
use crate::flags;
use crate::mem::cell::lend;
use crate::mem::{NoMemory, Shared, Vec};
use crate::sys::log::{Severity, Text};
use crate::sys::{Errno, env, fd, interfaces, process, socket};
use crate::util::wire::address::{parse_ipv4, parse_short_ipv4};

pub const SYSTEM_FILE: &CStr = c"/etc/resolv.conf";
const RESOLV_CONF_LIMIT: usize = 1 << 20;
const HOSTS_LIMIT: usize = 256 << 20;
const LOCALHOST: &[u8] = b"127.0.0.1 localhost\n::1 localhost";

flags! {
    /// What to take from resolv.conf: the `DNS_OPTION_*` values.
    pub struct Parts: i32 {
        const SEARCH = 1;
        const NAMESERVERS = 2;
        const MISC = 4;
        const HOSTS = 8;
        const ALL = 15;
        const NO_DEFAULT_SERVER = 16;
    }
}

/// The values are those that `evdns_base_resolv_conf_parse` returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigError {
    Missing = 1,
    Unreadable = 2,
    TooLarge = 3,
    NoMemory = 4,
    NoNameservers = 6,
}

impl From<NoMemory> for ConfigError {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

impl Shared<Resolver> {
    /// Sets a new resolver up. Where the file names no server, the default one will do if it is there. If not,
    /// this fails, and the program may know of other servers.
    pub fn read_system_files(&self, parts: Parts) -> Result<(), ConfigError> {
        match self.read_resolv_conf(Some(SYSTEM_FILE), parts) {
            Err(ConfigError::Missing | ConfigError::NoNameservers)
                if self.server_count() > 0 && probe_local_server().is_ok() =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// A file that is missing or leaves something out gets the defaults of resolv.conf(5).
    pub fn read_resolv_conf(&self, path: Option<&CStr>, parts: Parts) -> Result<(), ConfigError> {
        // Having no hosts file is common, and no fault of this one.
        if parts.intersects(Parts::HOSTS)
            && self.read_hosts(Some(c"/etc/hosts")) == Err(ConfigError::NoMemory)
        {
            return Err(ConfigError::NoMemory);
        }
        let text = path.ok_or(ConfigError::Missing).and_then(|path| read(path, RESOLV_CONF_LIMIT));
        let _guard = self.lock.acquire();
        self.clear_cache();
        match &text {
            Ok(text) => directives(text).try_for_each(|directive| self.apply(directive, parts))?,
            Err(ConfigError::Missing) => {}
            Err(error) => return Err(*error),
        }
        if parts.intersects(Parts::SEARCH) && !self.has_search_domains() {
            let mut buffer = [0; 256];
            let domain = process::host_name(&mut buffer).splitn(2, |&byte| byte == b'.').nth(1);
            self.domains.set(Domains::new(domain.into_iter())?);
        }
        if path == Some(SYSTEM_FILE) {
            self.apply_environment(parts)?;
        }
        let wants_server =
            parts.intersects(Parts::NAMESERVERS) && !parts.intersects(Parts::NO_DEFAULT_SERVER);
        if wants_server && self.server_count() == 0 {
            let _ = self.add_server((Ipv4Addr::LOCALHOST, PORT).into());
            return text.and(Err(ConfigError::NoNameservers));
        }
        text.map(drop)
    }

    fn apply(&self, directive: Directive, parts: Parts) -> Result<(), NoMemory> {
        match directive {
            Directive::Nameserver(address) if parts.intersects(Parts::NAMESERVERS) => {
                let added = match parse_short_ipv4(address).filter(|_| parse_ipv4(address).is_none()) {
                    Some(short) => self.add_server((short, PORT).into()),
                    None => self.add_server_by_text(address),
                };
                match added {
                    Err(AddError::NoMemory) => return Err(NoMemory),
                    // The other servers still work, as when this one is IPv6 and the kernel has none.
                    Err(AddError::NoSocket | AddError::Unusable) => {
                        log(Severity::Warning, format_args!("No socket for nameserver {}", Text(address)));
                    }
                    Ok(()) | Err(AddError::Duplicate | AddError::BadAddress) => {}
                }
            }
            Directive::Search(domains) if parts.intersects(Parts::SEARCH) => {
                self.domains.set(Domains::new(domains)?)
            }
            Directive::Options(options) => self.set_options(options, parts),
            _ => {}
        }
        Ok(())
    }

    fn set_options<'a>(&self, options: impl Iterator<Item = &'a [u8]>, parts: Parts) {
        for option in options {
            let (name, value) = split_option(option);
            if !self.set_option(name, value, parts) {
                log(Severity::Warning, format_args!("Bad value in resolver option {}", Text(option)));
            }
        }
    }

    /// The variables of resolv.conf(5). libevent reads neither, so the file's domains stay, as a last resort.
    fn apply_environment(&self, parts: Parts) -> Result<(), NoMemory> {
        let copy = |name| env::with(name, |value| Vec::from_slice(value.to_bytes())).transpose();
        if let Some(options) = copy(c"RES_OPTIONS")? {
            self.set_options(Words::of(&options), parts);
        }
        match copy(c"LOCALDOMAIN")? {
            Some(domains) if parts.intersects(Parts::SEARCH) => {
                self.add_search_domains(Words::of(&domains).chain([&b"."[..]]))
            }
            _ => Ok(()),
        }
    }

    /// Adds a file's entries. With no file, or one that cannot be read, it adds those for localhost.
    pub fn read_hosts(&self, path: Option<&CStr>) -> Result<(), ConfigError> {
        let text = path.map(|path| read(path, HOSTS_LIMIT)).transpose();
        let entries = match &text {
            Ok(Some(text)) => text,
            Err(ConfigError::NoMemory) => return Err(ConfigError::NoMemory),
            _ => LOCALHOST,
        };
        let _guard = self.lock.acquire();
        lend(&self.hosts, |hosts| hosts.load(entries, interfaces::index))?;
        text.map(drop)
    }

    pub fn clear_hosts(&self) {
        let _guard = self.lock.acquire();
        self.hosts.take();
    }
}

/// Fails if nothing listens at the default server's address. On loopback the kernel says so at once.
fn probe_local_server() -> Result<(), Errno> {
    let socket = socket::open(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?;
    socket.fd().connect(&SocketAddr::from((Ipv4Addr::LOCALHOST, PORT)).into())?;
    let name = Name::from_text(b"localhost").unwrap_or(Name::ROOT);
    socket
        .fd()
        .send(Writer::query(0, &Question { name, kind: Type::A, class: CLASS_INTERNET }).datagram())?;
    socket.fd().take_error()
}

/// `path` reaches the kernel as it is: tor's sandbox knows the files it allows by the string's address.
fn read(path: &CStr, limit: usize) -> Result<Vec<u8>, ConfigError> {
    let file = fd::open(path).map_err(|_| ConfigError::Missing)?;
    let (mut text, mut chunk) = (Vec::new(), [0; 2048]);
    while text.len() <= limit {
        match file.fd().read(&mut chunk) {
            Ok(0) => {
                if text.contains(&0) {
                    let path = Text(path.to_bytes());
                    log(
                        Severity::Warning,
                        format_args!("{path} has NUL bytes, as UTF-16 does: save it as UTF-8"),
                    );
                }
                return Ok(text);
            }
            Ok(count) => text.extend_from_slice(&chunk[..count])?,
            Err(Errno::INTR) => {}
            Err(_) => return Err(ConfigError::Unreadable),
        }
    }
    log(Severity::Warning, format_args!("{} is longer than {limit} bytes", Text(path.to_bytes())));
    Err(ConfigError::TooLarge)
}
