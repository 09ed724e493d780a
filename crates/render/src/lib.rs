//! Turns a tranche revision into the objects that one cluster gets.
