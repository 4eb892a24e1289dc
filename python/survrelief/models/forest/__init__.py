"""Survival trees and forests."""
