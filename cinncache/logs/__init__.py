"""Files to glog records and plain lines, with line numbers. Knows nothing of CINN."""
