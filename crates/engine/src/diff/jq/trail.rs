//! Steps into values, and the record of them from which paths are read back.

use std::ops::Range;

use serde_json::Value;

use super::functions::float;
use super::item::{Flow, Item, Json, Place, Stop};
use super::meter::{Meter, text_weight, weight};
use crate::json::{self, Path, Step};

enum Turn {
    Step(Step),
    Slice(Range<usize>),
}

/// Each turn, with the place at which it was taken.
#[derive(Default)]
pub(super) struct Trail(Vec<(Place, Turn)>);

impl Trail {
    pub(super) fn index<'a>(&mut self, from: &Item<'a>, key: &Value, meter: &mut Meter) -> Flow<Item<'a>> {
        let step = match (&*from.json, key) {
            (Value::Null | Value::Object(_), Value::String(name)) => Step::Field(name.clone()),
            (Value::Null, Value::Number(_)) => Step::Index(0),
            (Value::Array(items), Value::Number(_)) => {
                let index = float(key)?.trunc();
                let index = if index < 0.0 { index + items.len() as f64 } else { index };
                Step::Index(if index < 0.0 { usize::MAX } else { index as usize })
            }
            _ => return Err(Stop::Error),
        };
        self.step(from, step, meter)
    }

    pub(super) fn children<'a>(&mut self, from: &Item<'a>, meter: &mut Meter) -> Flow<Vec<Item<'a>>> {
        match &*from.json {
            _ if from.place == Place::Stray => Err(Stop::Error),
            Value::Array(items) => (0..items.len()).map(|index| self.step(from, Step::Index(index), meter)).collect(),
            Value::Object(fields) => {
                fields.keys().map(|name| self.step(from, Step::Field(name.clone()), meter)).collect()
            }
            _ => Err(Stop::Error),
        }
    }

    pub(super) fn slice<'a>(&mut self, from: &Item<'a>, bounds: [&Value; 2], meter: &mut Meter) -> Flow<Item<'a>> {
        meter.spend(weight(&from.json))?;
        let range = |length: usize| {
            let bound = |bound: &Value, default, round: fn(f64) -> f64| {
                let at = if bound.is_null() { default as f64 } else { round(float(bound)?) };
                Ok(length.min(if at < 0.0 { at + length as f64 } else { at } as usize))
            };
            let start = bound(bounds[0], 0, f64::trunc)?;
            Ok(start..start.max(bound(bounds[1], length, f64::ceil)?))
        };
        match &*from.json {
            Value::Null => self.step(from, Step::Index(0), meter),
            Value::Array(items) => {
                let range = range(items.len())?;
                let json = Value::from(&items[range.clone()]).into();
                Ok(Item { json, place: self.turn(from.place, Turn::Slice(range))? })
            }
            Value::String(text) => {
                let range = range(text.chars().count())?;
                Ok(from.gives(Value::String(text.chars().skip(range.start).take(range.len()).collect())))
            }
            _ => Err(Stop::Error),
        }
    }

    /// None for what is absent, and one for each item of a slice.
    pub(super) fn paths(&self, mut place: Place, meter: &mut Meter) -> Flow<Vec<Path>> {
        let mut turns = Vec::new();
        while let Place::At(position) = place {
            let (before, turn) = &self.0[position];
            turns.push(turn);
            place = *before;
        }
        match place {
            Place::Root => {}
            Place::Absent => return Ok(Vec::new()),
            _ => return Err(Stop::Error),
        }
        let (mut path, mut slice, mut cost) = (Path::new(), None::<Range<usize>>, turns.len());
        for turn in turns.into_iter().rev() {
            let offset = slice.take().map_or(0, |slice| slice.start);
            match turn {
                Turn::Slice(range) => slice = Some(offset + range.start..offset + range.end),
                Turn::Step(Step::Index(index)) => path.push(Step::Index(offset + index)),
                Turn::Step(Step::Field(name)) => {
                    cost += text_weight(name);
                    path.push(Step::Field(name.clone()));
                }
            }
        }
        meter.spend(cost * slice.as_ref().map_or(1, |slice| slice.len() + 1))?;
        Ok(match slice {
            Some(slice) => slice.map(|index| [&path[..], &[Step::Index(index)]].concat()).collect(),
            None => vec![path],
        })
    }

    fn step<'a>(&mut self, from: &Item<'a>, step: Step, meter: &mut Meter) -> Flow<Item<'a>> {
        meter.spend(1 + if let Step::Field(name) = &step { text_weight(name) } else { 1 })?;
        let path = std::slice::from_ref(&step);
        let child = match &from.json {
            Json::Borrowed(value) => json::get(value, path).map(Json::Borrowed),
            Json::Shared(value) => json::get(value, path).map(|child| meter.copy(child)).transpose()?.map(Json::from),
        };
        Ok(match (self.turn(from.place, Turn::Step(step))?, child) {
            (place, Some(json)) => Item { json, place },
            (Place::Untracked, None) => Item::untracked(Json::NULL),
            (_, None) => Item { json: Json::NULL, place: Place::Absent },
        })
    }

    fn turn(&mut self, from: Place, turn: Turn) -> Flow<Place> {
        match from {
            Place::Stray => Err(Stop::Error),
            Place::Untracked | Place::Absent => Ok(from),
            Place::Root | Place::At(_) => {
                self.0.push((from, turn));
                Ok(Place::At(self.0.len() - 1))
            }
        }
    }
}
