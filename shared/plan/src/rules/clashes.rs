//! Finds attachments that clash, in time that is linear in their number.

use std::collections::HashMap;
use std::hash::Hash;

use crate::plan::links::Holding;

type Clash<'h, 'a> = &'h dyn Fn(&Holding<'a>, &Holding<'a>) -> bool;

/// For each key, its first holding and one that clashes with that. No search needs more.
pub struct Clashes<'h, 'a, K> {
    clash: Clash<'h, 'a>,
    by_key: HashMap<K, (&'h Holding<'a>, Option<&'h Holding<'a>>)>,
}

impl<'h, 'a, K: Eq + Hash> Clashes<'h, 'a, K> {
    pub fn new(clash: Clash<'h, 'a>) -> Self {
        let by_key = HashMap::new();
        Self { clash, by_key }
    }

    pub fn add(&mut self, key: K, holding: &'h Holding<'a>) {
        let (first, second) = self.by_key.entry(key).or_insert((holding, None));
        if second.is_none() && (self.clash)(first, holding) {
            *second = Some(holding);
        }
    }

    pub fn contains(&self, key: &K) -> bool {
        self.by_key.contains_key(key)
    }

    /// A holding under `key` that clashes with this one, which has been added there.
    pub fn against(&self, key: &K, holding: &Holding<'a>) -> Option<&'h Holding<'a>> {
        let &(first, second) = self.by_key.get(key)?;
        second.map(|second| match (self.clash)(first, holding) {
            true => first,
            false => second,
        })
    }
}
