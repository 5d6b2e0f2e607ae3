//! What Linux tells about processes.

use std::{
    collections::{HashMap, HashSet},
    fs,
};

/// `USER_HZ`, which is part of the kernel's interface.
const TICKS_IN_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stat {
    parent: u32,
    pub(super) own_cpu_s: f64,
    /// Of the children that it has waited for.
    pub(super) reaped_cpu_s: f64,
}

/// All processes at one moment.
pub(super) struct Table(HashMap<u32, Stat>);

impl Table {
    pub(super) fn read() -> Self {
        let ids = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Self(
            ids.filter_map(|id| Some((id, parse_stat(&fs::read_to_string(format!("/proc/{id}/stat")).ok()?)?)))
                .collect(),
        )
    }

    pub(super) fn get(&self, id: u32) -> Option<Stat> {
        self.0.get(&id).copied()
    }

    /// The process and its descendants. Empty once it has ended.
    pub(super) fn family(&self, id: u32) -> Vec<(u32, Stat)> {
        let mut family: Vec<_> = self.get(id).map(|stat| (id, stat)).into_iter().collect();
        let mut next = 0;
        while let Some(&(parent, _)) = family.get(next) {
            family.extend(self.0.iter().filter(|(_, stat)| stat.parent == parent).map(|(&id, &stat)| (id, stat)));
            next += 1;
        }
        family
    }
}

fn parse_stat(line: &str) -> Option<Stat> {
    // The name comes second, and may hold anything. The fields are numbered as in proc_pid_stat(5).
    let fields: Vec<_> = line.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<u32>().ok();
    let seconds = |user, system| Some((f64::from(field(user)?) + f64::from(field(system)?)) / TICKS_IN_A_SECOND);
    Some(Stat { parent: field(4)?, own_cpu_s: seconds(14, 15)?, reaped_cpu_s: seconds(16, 17)? })
}

/// Anonymous resident memory, which leaves out the binary and the page cache.
pub(super) fn memory_mib(id: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    kib.unwrap_or(0.0) / 1024.0
}

pub(super) fn descriptors(id: u32) -> usize {
    fs::read_dir(format!("/proc/{id}/fd")).map_or(0, Iterator::count)
}

/// The inodes of its sockets.
pub(super) fn sockets(id: u32) -> HashSet<u64> {
    let inode = |entry: fs::DirEntry| {
        fs::read_link(entry.path()).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    };
    fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten().filter_map(inode).collect()
}

/// The inode of each IPv4 connection, by its local and remote port.
pub(super) fn connections() -> HashMap<(u16, u16), u64> {
    let connection = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let port = |field: usize| u16::from_str_radix(fields.get(field)?.split_once(':')?.1, 16).ok();
        Some(((port(1)?, port(2)?), fields.get(9)?.parse().ok()?))
    };
    fs::read_to_string("/proc/net/tcp").unwrap_or_default().lines().filter_map(connection).collect()
}

/// The time that the machine's cores have not been idle, steal included.
pub(super) fn machine_cpu_s() -> f64 {
    let stat = fs::read_to_string("/proc/stat").unwrap_or_default();
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).map_while(|field| field.parse().ok()).collect();
    [0, 1, 2, 5, 6, 7].iter().filter_map(|&field| ticks.get(field)).sum::<f64>() / TICKS_IN_A_SECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stat_line_is_read_past_an_odd_name() {
        let line = "7 (a) b) S 3 7 7 0 -1 4194304 90 0 0 0 150 50 20 5 20 0 1 0 100";
        assert_eq!(parse_stat(line), Some(Stat { parent: 3, own_cpu_s: 2.0, reaped_cpu_s: 0.25 }));
    }
}
