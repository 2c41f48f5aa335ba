//! The objects and enumerations of `description/types.txt`.

use crate::{Vendor, entries};

pub struct Types {
    pub objects: Vec<Object>,
    pub enumerations: Vec<Enumeration>,
}

/// A pointer to something that only the library can read.
#[derive(Clone, Copy)]
pub struct Object {
    pub key: &'static str,
    pub rust: &'static str,
    pub name: &'static str,
    pub target: &'static str,
}

/// One vendor's form of an enumeration.
#[derive(Clone)]
pub struct Enumeration {
    pub key: &'static str,
    pub rust: &'static str,
    pub name: &'static str,
    pub members: Vec<Member>,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub value: Option<&'static str>,
    pub name: &'static str,
    pub number: &'static str,
}

impl Types {
    pub fn parse(text: &'static str) -> Self {
        let mut types = Self { objects: Vec::new(), enumerations: Vec::new() };
        for (head, body) in entries(text) {
            match head.split(' ').collect::<Vec<_>>()[..] {
                ["object", key, rust] => types.objects.extend(body.iter().map(|line| {
                    let (name, target) = line.split_once(' ').expect("an object has a name and a target");
                    Object { key, rust, name, target }
                })),
                ["enum", key, rust, ref names @ ..] => types.enumerations.extend(names.iter().map(|&name| {
                    let all = body.iter().flat_map(|line| members(line));
                    let members = all.filter(|member| Vendor::of(member.name) == Vendor::of(name)).collect();
                    Enumeration { key, rust, name, members }
                })),
                _ => panic!("not a type: {head}"),
            }
        }
        types
    }

    pub fn objects_of(&self, vendor: Vendor) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| Vendor::of(object.name) == vendor)
    }

    pub fn enumerations_of(&self, vendor: Vendor) -> impl Iterator<Item = &Enumeration> {
        self.enumerations.iter().filter(move |enumeration| Vendor::of(enumeration.name) == vendor)
    }
}

fn members(line: &'static str) -> impl Iterator<Item = Member> {
    let (value, names) = line.split_once(' ').expect("a member has a value and names");
    names.split(' ').map(move |word| {
        let (name, number) = word.split_once('=').expect("a member has a number");
        Member { value: (value != "-").then_some(value), name, number }
    })
}

impl Enumeration {
    /// The members that a header declares, each once.
    pub fn declared(&self) -> Vec<Member> {
        let mut members = self.members.clone();
        members.retain(|member| !member.name.is_empty());
        members.sort_by_key(|member| (member.number.len(), member.number));
        members.dedup_by_key(|member| member.name);
        members
    }
}
