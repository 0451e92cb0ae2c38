# A user's project, with one program for each of our libraries.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(gemmdispatch 0.2 REQUIRED COMPONENTS static)
include(../programs.cmake)
