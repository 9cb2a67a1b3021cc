#include "plugins.cpp"
