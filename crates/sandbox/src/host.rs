//! What all the control planes of one sandbox share: the programs, etcd, the process group and its folder.

use crate::{Programs, background::Background, etcd::Etcd, group::Group};

/// What the control planes share. The group comes last, because its folder must outlast the others.
pub(crate) struct Host {
    pub(crate) hub_programs: Programs,
    pub(crate) member_programs: Programs,
    pub(crate) audit: bool,
    pub(crate) background: Background,
    pub(crate) etcd: Etcd,
    pub(crate) group: Group,
}

impl Host {
    pub(crate) fn programs(&self, role: Role) -> &Programs {
        match role {
            Role::Hub => &self.hub_programs,
            Role::Member => &self.member_programs,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Hub,
    Member,
}
