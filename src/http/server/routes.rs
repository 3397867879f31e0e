//! Which handler gets a request: by virtual host, and then by path.

use core::cell::Cell;

use super::Server;
use crate::http::wire::host;
use crate::http::wire::uri::Part;
use crate::http::wire::uri::coding::{Plus, decoded};
use crate::http::{OnRequest, Request};
use crate::mem::cell::{cloned, lend, push};
use crate::mem::{NoMemory, Shared, Vec, Weak};
use crate::sys::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteError {
    Exists,
    NoMemory,
}

impl From<NoMemory> for RouteError {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

/// Values under names, in the order they were added.
type Table<T> = Cell<Vec<(Vec<u8>, T)>>;

#[derive(Default)]
pub(super) struct Routes {
    paths: Table<OnRequest>,
    fallback: Cell<Option<OnRequest>>,
    aliases: Table<()>,
    /// Under their patterns.
    hosts: Table<Shared<Server>>,
    parent: Cell<Weak<Server>>,
}

fn add<T>(table: &Table<T>, name: &[u8], value: T) -> Result<(), NoMemory> {
    let name = Vec::from_slice(name)?;
    push(table, (name, value))
}

fn remove<T>(table: &Table<T>, is_it: impl Fn(&[u8], &T) -> bool) -> bool {
    lend(table, |table| table.iter().position(|(name, value)| is_it(name, value)).map(|at| table.remove(at)))
        .is_some()
}

#[inline]
fn find<T: Clone>(table: &Table<T>, is_it: impl Fn(&[u8]) -> bool) -> Option<T> {
    lend(table, |table| table.iter().find(|(name, _)| is_it(name)).map(|(_, value)| value.clone()))
}

impl Server {
    /// Serves the requests whose decoded path is `path`.
    pub fn add_route(&self, path: &[u8], callback: OnRequest) -> Result<(), RouteError> {
        if find(&self.routes.paths, |other| other == path).is_some() {
            return Err(RouteError::Exists);
        }
        Ok(add(&self.routes.paths, path, callback)?)
    }

    pub fn remove_route(&self, path: &[u8]) -> bool {
        remove(&self.routes.paths, |other, _| other == path)
    }

    /// Serves the requests that have no route.
    pub fn set_fallback(&self, callback: Option<OnRequest>) {
        self.routes.fallback.set(callback);
    }

    pub fn add_alias(&self, alias: &[u8]) -> Result<(), NoMemory> {
        add(&self.routes.aliases, alias, ())
    }

    pub fn remove_alias(&self, alias: &[u8]) -> bool {
        remove(&self.routes.aliases, |other, ()| other.eq_ignore_ascii_case(alias))
    }

    /// Gives a virtual host back to the program.
    pub fn remove_host(&self, host: &Shared<Self>) -> bool {
        let found = remove(&self.routes.hosts, |_, other| other == host);
        if found {
            host.routes.parent.take();
        }
        found
    }

    fn parent(&self) -> Option<Shared<Self>> {
        cloned(&self.routes.parent).upgrade()
    }

    #[inline]
    fn handler_for_path(&self, request: &Request) -> Option<OnRequest> {
        let by_path = lend(&request.uri, |uri| {
            let path = uri.as_ref()?.bytes(Part::Path)?;
            find(&self.routes.paths, |route| decoded(path, Plus::Itself).eq(route.iter().copied()))
        });
        by_path.or_else(|| cloned(&self.routes.fallback))
    }
}

impl Shared<Server> {
    /// Takes over `host`, which has no sockets and is not yet part of a server.
    pub fn add_host(&self, pattern: &[u8], host: &Self) -> Result<(), Errno> {
        let mut lineage = core::iter::successors(Some(self.clone()), |server| server.parent());
        if host.parent().is_some() || host.port(0).is_some() || lineage.any(|server| server == *host) {
            return Err(Errno::INVAL);
        }
        add(&self.routes.hosts, pattern, host.clone())?;
        host.routes.parent.set(self.downgrade());
        Ok(())
    }

    pub(super) fn clear_routes(&self) {
        if let Some(parent) = self.parent() {
            parent.remove_host(self);
        }
        self.routes.paths.take();
        self.routes.fallback.take();
        for (_, host) in self.routes.hosts.take().iter() {
            host.free();
        }
    }

    #[inline]
    pub(super) fn handler_for(&self, request: &Request) -> Result<Option<OnRequest>, NoMemory> {
        if lend(&self.routes.hosts, |hosts| hosts.is_empty()) {
            return Ok(self.handler_for_path(request));
        }
        let is_named = !request.host()?.is_null();
        let host = request.host_cache.with_bytes(|name| is_named.then(|| self.host_called(name))?);
        Ok(host.as_ref().unwrap_or(self).handler_for_path(request))
    }

    /// The server that has `name` as an alias, or else the deepest one whose patterns match it.
    pub(super) fn host_called(&self, name: &[u8]) -> Option<Self> {
        let child = |server: &Self| find(&server.routes.hosts, |pattern| host::matches(pattern, name));
        self.with_alias(name).or_else(|| core::iter::successors(child(self), child).last())
    }

    fn with_alias(&self, name: &[u8]) -> Option<Self> {
        if find(&self.routes.aliases, |alias| alias.eq_ignore_ascii_case(name)).is_some() {
            return Some(self.clone());
        }
        lend(&self.routes.hosts, |hosts| hosts.iter().find_map(|(_, host)| host.with_alias(name)))
    }
}
