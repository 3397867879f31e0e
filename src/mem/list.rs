//! Intrusive lists of handles: the links live in the structs, so linking never allocates.

#[cfg(test)]
mod tests;

use core::cell::Cell;

/// A handle to a struct that holds one pair of links.
pub trait Node: Copy + PartialEq {
    fn links(&self) -> &Links<Self>;
}

/// Meaningful only while the node is in a list.
#[repr(C)]
pub struct Links<N> {
    next: Cell<Option<N>>,
    prev: Cell<Option<N>>,
}

impl<N> Links<N> {
    pub const fn new() -> Self {
        Self { next: Cell::new(None), prev: Cell::new(None) }
    }
}

impl<N> Default for Links<N> {
    fn default() -> Self {
        Self::new()
    }
}

/// One word: the first node, whose `prev` link names the last. No node points here, so a list may be
/// copied out of a table, changed, and copied back.
#[derive(Clone, Copy)]
pub struct List<N>(Option<N>);

impl<N: Node> List<N> {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn first(self) -> Option<N> {
        self.0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_none()
    }

    /// The node that was just returned may be unlinked before the next step; the others must stay.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = N> {
        core::iter::successors(self.0, |node| node.links().next.get())
    }

    #[inline]
    pub fn push_back(&mut self, node: N) {
        *self = self.with_back(node);
    }

    #[inline]
    pub fn push_front(&mut self, node: N) {
        node.links().next.set(self.0);
        node.links().prev.set(self.0.map_or(Some(node), |first| first.links().prev.replace(Some(node))));
        self.0 = Some(node);
    }

    /// [`List::push_front`] for a list in a `Cell`.
    #[inline]
    pub fn with_front(mut self, node: N) -> Self {
        self.push_front(node);
        self
    }

    /// [`List::push_back`] for a list in a `Cell`.
    #[inline]
    pub fn with_back(self, node: N) -> Self {
        node.links().next.set(None);
        let Some(first) = self.0 else {
            node.links().prev.set(Some(node));
            return Self(Some(node));
        };
        let last = first.links().prev.replace(Some(node));
        node.links().prev.set(last);
        last.unwrap_or(first).links().next.set(Some(node));
        self
    }

    /// [`List::remove`] for a list in a `Cell`.
    #[inline]
    pub fn without(mut self, node: N) -> Self {
        self.remove(node);
        self
    }

    /// Unlinks `node`, which is in this list.
    #[inline]
    pub fn remove(&mut self, node: N) {
        let (prev, next) = (node.links().prev.get(), node.links().next.get());
        if self.0 == Some(node) {
            self.0 = next;
        } else if let Some(prev) = prev {
            prev.links().next.set(next);
        }
        if let Some(successor) = next.or(self.0) {
            successor.links().prev.set(prev);
        }
    }
}

impl<N: Node> Default for List<N> {
    fn default() -> Self {
        Self::EMPTY
    }
}
