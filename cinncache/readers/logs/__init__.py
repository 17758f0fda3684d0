"""Files to glog records and plain lines, with line numbers. It knows nothing of CINN."""
