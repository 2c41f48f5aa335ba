//! Rowfold's GPU back end
