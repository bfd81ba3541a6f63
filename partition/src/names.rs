//! Names for outlined functions.

use rustc_hash::FxHashMap;

/// Names functions as their ops ask, or else by their position, and never the same twice.
pub struct FunctionNames {
    prefix: &'static str,
    position: usize,
    /// Each name in use, with the last suffix tried on it.
    taken: FxHashMap<String, usize>,
}

impl FunctionNames {
    pub fn new<'a>(prefix: &'static str, taken: impl IntoIterator<Item = &'a str>) -> Self {
        Self { prefix, position: 0, taken: taken.into_iter().map(|name| (name.to_owned(), 0)).collect() }
    }

    pub fn next(&mut self, asked: Option<&str>) -> String {
        let name = loop {
            self.position += 1;
            let name = asked.map_or_else(|| format!("{}_{}", self.prefix, self.position - 1), str::to_owned);
            if asked.is_some() || !self.taken.contains_key(&name) {
                break self.with_suffix(name);
            }
        };
        self.taken.insert(name.clone(), 0);
        name
    }

    fn with_suffix(&mut self, base: String) -> String {
        let mut name = base.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(base.clone()).or_default();
            *suffix += 1;
            name = format!("{base}_{suffix}");
        }
        name
    }
}
