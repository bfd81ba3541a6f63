//! Many short lists in one allocation.

use std::ops::Index;

/// A list of numbers for each key in `0..len`.
#[derive(Debug)]
pub(crate) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Collects (key, item) pairs. Each list keeps the order in which its items came.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![0; starts[keys + 1] as usize];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    pub fn sort_each_by_key<K: Ord>(&mut self, key: impl Fn(u32) -> K) {
        for bounds in self.starts.windows(2) {
            self.items[bounds[0] as usize..bounds[1] as usize].sort_by_key(|&item| key(item));
        }
    }

    /// One list, as indices.
    pub fn of(&self, key: usize) -> impl DoubleEndedIterator<Item = usize> + Clone + '_ {
        self[key].iter().map(|&item| item as usize)
    }
}

impl Index<usize> for Lists {
    type Output = [u32];

    fn index(&self, key: usize) -> &[u32] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
