//! What there is to place.

use std::collections::BTreeMap;

use crate::slot::{HashRange, Point};

/// The points in each pool. Each weighs one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pools: BTreeMap<String, Vec<Point>>,
}

impl Census {
    pub fn weight(&self, pool: &str, range: HashRange) -> usize {
        weigh(self.points(pool), range)
    }

    pub(crate) fn points(&self, pool: &str) -> &[Point] {
        self.pools.get(pool).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = &str> {
        self.pools.keys().map(String::as_str)
    }
}

pub(crate) fn weigh(sorted: &[Point], range: HashRange) -> usize {
    sorted.partition_point(|point| *point <= range.last()) - sorted.partition_point(|point| *point < range.first())
}

impl<'a> FromIterator<(&'a str, Point)> for Census {
    fn from_iter<I: IntoIterator<Item = (&'a str, Point)>>(members: I) -> Self {
        let mut pools = BTreeMap::<_, Vec<_>>::new();
        for (pool, point) in members {
            pools.entry(pool).or_default().push(point);
        }
        pools.values_mut().for_each(|points| points.sort_unstable());
        Self { pools: pools.into_iter().map(|(pool, points)| (pool.to_owned(), points)).collect() }
    }
}
